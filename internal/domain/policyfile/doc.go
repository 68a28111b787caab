// Package policyfile reads a policy from the YAML or JSON that people write, and reports its errors and risks, each with
// its line. The registry calls it when a policy is applied, and the ledger when one is tried in a replay. Services do
// not need it to load a stored policy, which has already been checked.
//
// ReadFiles runs these steps, and collects the errors of all of them (findings.go):
//
//   - parse.go turns each file into YAML nodes, and sources.go joins the files.
//   - decode*.go decode the nodes into a policy.Document, and check each value's type.
//   - catalog.go completes models from package pricetable, and defaults.go completes tools from their servers.
//   - check*.go check ranges, references, and fields that depend on each other.
//
// File.Warnings, in warn*.go, then lists what is valid but risky. Format, in format*.go, writes a policy as YAML.
package policyfile
