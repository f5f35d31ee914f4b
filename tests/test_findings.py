import pytest

from envgen.findings import Finding, by_importance


@pytest.mark.parametrize(
    "address",
    [
        "https://me:s3cret@host/simple",
        "https://s3cret@host/simple",
        "https://me:p@s3cret@host/simple",
        "https://host/x.whl?access_token=s3cret&a=b",
        "https://host/t/s3cret/channel",
    ],
)
def test_no_credential_gets_into_a_finding(address):
    finding = Finding("bad-input", "error", f"Cannot use {address}.", f"Mend {address}")
    assert "s3cret" not in str(finding.to_json())
    assert "host" in finding.message


def test_errors_come_first_and_repeats_go():
    note, error = Finding("a", "note", "n"), Finding("b", "error", "e")
    assert by_importance([note, error, note]) == (error, note)
