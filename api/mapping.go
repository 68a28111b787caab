package api

// Mapping says how to read a table whose layout Remit does not know. A key is one of these:
//
//   - a field, such as amount, with the titles of its columns. The field currency may have a code, such as EUR, instead;
//   - a meaning, such as status.skipped or type.fee, with the values that have it;
//   - charges, with negative or positive: the sign of money that goes out.
type Mapping map[string][]string
