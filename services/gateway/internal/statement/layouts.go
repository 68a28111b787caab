package statement

// knownLayouts lists the layouts that are recognized by their headers.
var knownLayouts []*layout
