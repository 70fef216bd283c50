import pytest

from crossfoot.redaction import redact


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("ftp://user:secret@host/runs", "ftp://***@host/runs"),
        ("ftp://user:se@cr?e#t@host:21/model@v2", "ftp://***@host:21/model@v2"),
        ("ftp://user:12se/cr et@host", "ftp://***@host"),
        ("ftp://user:/secret@host", "ftp://***@host"),
        ("ftp://user:1234@host", "ftp://***@host"),
        ("ftp://user:123/secret@host/runs", "ftp://***@host/runs"),
        ("ftp://user:123?secret@host/runs", "ftp://***@host/runs"),
        ("ftp://me@example.org:secret@host/runs", "ftp://***@host/runs"),
        ("redis://:secret@[::1]:1/a", "redis://***@[::1]:1/a"),
        ("HTTPS://secret@host/a.jsonl", "HTTPS://***@host/a.jsonl"),
        ("https://host/a.jsonl?Signature=secret&b=c.d", "https://host/a.jsonl?***"),
        ("zip://a.jsonl::sftp://user:secret@host/a.zip", "zip://a.jsonl::sftp://***@host/a.zip"),
        (
            "Cannot read https://a/b?secret: no. Nor 'ftp://user:secret@c/d?secret'.",
            "Cannot read https://a/b?***: no. Nor 'ftp://***@c/d?***'.",
        ),
    ],
)
def test_credentials_are_masked(text, shown):
    assert redact(text) == redact(shown) == shown


@pytest.mark.parametrize(
    "text",
    [
        "/runs/what?/user:me@host",
        "s3://bucket/model@v2/2026-09-01T02:00:00/a.jsonl",
        "abfs://container@account.dfs.core.windows.net/runs",
        "http://127.0.0.1:4200/runs/a@b",
        "http://localhost:4200/runs/a@b",
        "See http://minio:9000/runs. Or write to team@example.org.",
        "http://[::1]:4200/runs/a@b",
        "See http://127.0.0.1:4200. Or write to team@example.org.",
        "zip://a.jsonl::s3://bucket/model@v2/a.zip",
    ],
)
def test_a_location_without_credentials_stays_whole(text):
    assert redact(text) == text
