"""TestTheClientsRenewFromATokenFile runs this."""

import os
from contextlib import suppress

from remit_client import Denied, Remit


def call(client: Remit, tool: str) -> None:
    with client.permit(tool, {}):
        pass


remit = Remit()
with remit.run("python"), remit.delegate("helper") as helper:
    call(remit, "email")
    call(helper, "free")

for_pat = remit.acting_for(os.environ["PERSON_TOKEN"])
with for_pat.run("python-for-pat"):
    call(for_pat, "free")
    with suppress(Denied):
        call(for_pat, "email")
