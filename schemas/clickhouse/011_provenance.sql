-- How the call's names are known: place; the basis of its user, agent, service account, customer and workspace; the
-- person's issuer and subject; the workload's issuer and subject; and the person's role, if a workload acts for them.
ALTER TABLE remit.call_rows ADD COLUMN IF NOT EXISTS provenance
    SimpleAggregateFunction(max, Tuple(UInt64, String, String, String, String, String, String, String, String, String, String));

-- How the names of its approvers are known: place, and for each approver the basis, the issuer and the subject.
ALTER TABLE remit.call_rows ADD COLUMN IF NOT EXISTS approver_provenance
    SimpleAggregateFunction(max, Tuple(UInt64, Array(String), Array(String), Array(String)));
