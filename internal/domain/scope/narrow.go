package scope

import "slices"

// Narrow returns what is left of s for a sub-agent that was given some scopes: whatever both sets grant, with the
// stronger restriction of the two, and all that either blocks. The result is sorted.
func (s Set) Narrow(given Set) Set {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(s.within(given), given.within(s)))))
}

// within returns the scopes of s that other covers in full, each with the stronger restriction of the two, and the
// scopes of s that block a tool.
func (s Set) within(other Set) (kept Set) {
	for _, held := range s {
		pattern, access := Split(held)
		if covered := other.Access(pattern); covered != None || access == Blocked {
			kept = append(kept, pattern+suffixes[max(access, covered)])
		}
	}
	return kept
}

var suffixes = [...]string{NeedsApproval: ApprovalSuffix, Blocked: BlockedSuffix}
