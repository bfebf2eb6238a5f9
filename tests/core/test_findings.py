import pickle

from recordkit.core.findings import Finding, Findings


def finding(record):
    return Finding("no-boxes", "error", "a", record, 16 * record, None, None, None, f"message {record}")


def test_findings_behave_as_a_list_across_batches_and_processes():
    merged = Findings(map(finding, range(2500)))
    merged.merge(pickle.loads(pickle.dumps(Findings(map(finding, range(4100))))), first_record=2500)
    merged.append(finding(6600))
    assert [entry.record for entry in merged] == list(range(6601))
    assert (len(merged), merged[4600].record, merged[-1].record, merged.counts["no-boxes"]) == (6601, 4600, 6600, 6601)
    assert merged[4:0:-2] == [finding(4), finding(2)] and Findings() == []
