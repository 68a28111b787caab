-- For a key that an identity provider has vouched for, or that descends from one: the person's issuer and subject, the
-- workload's issuer and subject, and the role of a person for whom a workload acts.
ALTER TABLE remit.key_rows ADD COLUMN IF NOT EXISTS identity Tuple(String, String, String, String, String);
