from tests.support.cli import hivelet
from tests.support.manifests import ROOT
from tests.support.servers.programs import from_conda_forge


async def test_workflows_and_their_scripts_pass_actionlint():
    workflows = sorted((ROOT / ".github/workflows").glob("*.yaml"))
    assert workflows
    actionlint = await from_conda_forge("actionlint") / "actionlint"
    shellcheck = await from_conda_forge("shellcheck") / "shellcheck"
    done = await hivelet("-shellcheck", shellcheck, *workflows, program=actionlint, cwd=ROOT)
    assert done.status == 0, done.out + done.err
