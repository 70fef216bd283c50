import json

import pytest

from crossfoot.schemas.credentials import find_credentials, find_key
from support.lm_eval_runs import SECRET, LmEvalRun, choices

RANDOM = f"{SECRET}a1B2c3D4e5F6g7H8i9J0k1L2"


@pytest.mark.parametrize(
    ("value", "place"),
    [
        ({"model_args": {"api_key": "hunter22"}}, "model_args.api_key"),
        ({"model_args": "model=m,api_key=hunter22,timeout=9"}, "model_args.api_key"),
        ({"model_args": f"pretrained=m, token={RANDOM}"}, "model_args.token"),
        ({"headers": {"Authorization": "Bearer hunter22"}}, "headers.Authorization"),
        ({"headers": {"x-api-key": "hunter22"}}, "headers.x-api-key"),
        ({"header": '{"Authorization": "Bearer hunter22"}'}, "header.Authorization"),
        ({"env": {"AWS_SECRET_ACCESS_KEY": "a/b+" + RANDOM}}, "env.AWS_SECRET_ACCESS_KEY"),
        ({"args": [{"clientSecret": "hunter22"}]}, "args.clientSecret"),
        ({"base_url": "https://me:hunter22@host/v1"}, "base_url"),
        ({"origin": f"https://{RANDOM}@host/repo.git"}, "origin"),
        ({"url": f"https://host/v1?alt=json&key={RANDOM}"}, "url.key"),
        ({"command": f"serve --api-key {RANDOM} --port 1"}, "command.api-key"),
        ({"code": f'def judge():\n    return Client(api_key="{RANDOM}")'}, "code.api_key"),
        ({"error": f"The header was Bearer {RANDOM} and failed"}, "error"),
        ({"note": f"sk-proj-{RANDOM}"}, "note"),
        ({"args": {"azure_key": RANDOM}}, "args.azure_key"),
        ({"args": {"api_key_2": f"/{RANDOM}"}}, "args.api_key_2"),
        ({"auth": ["me", "hunter22"]}, "auth.password"),
        ({"auth": "me:hunter22"}, "auth"),
        ({"headers": [["x-api-key", "hunter22"]]}, "headers.x-api-key"),
        ({"header": f"Authorization: Basic {RANDOM}=="}, "header.Authorization"),
        ({"base_url": "https://me:hun/ter22@host/v1"}, "base_url"),
        ({"proxy": "me:hunter22@host:3128"}, "proxy"),
        ({"url": f"https://host/api?code={RANDOM}"}, "url"),
        ({"code": 'def judge():\n    return connect(password="hunter22!")'}, "code.password"),
        ({"a prompt as a key": {"x": f"hf_{RANDOM}"}}, "….x"),
        ({"pem": f"-----BEGIN RSA PRIVATE KEY-----\n{RANDOM}"}, "pem"),
    ],
)
def test_a_credential_is_found_by_its_place_or_its_form(value, place):
    found = find_credentials(value)

    assert [each.place for each in found] == [place]
    assert RANDOM not in str(found)
    assert "hunter22" not in str(found)


@pytest.mark.parametrize(
    "value",
    [
        {"max_tokens": 512, "input_tokens": "123456789012345", "token": True, "token_limit": 9},
        "max_gen_toks=512,token=True,eos_token=<|im_end|>,think_end_token=151668",
        {"eos_token": "end_of_text_128001", "tokenizer": "org/Model-3.1-8B-Instruct"},
        {"api_key": "OPENAI_API_KEY", "hf_token": "$HF_TOKEN", "password": "${DB_PASSWORD}"},
        {"api_key_env": "MY_KEY", "api_key_var": "KEY", "key": "exact_match_strict"},
        {"api_key": "***", "auth_token": "sk-ab...yz", "secret": "[REDACTED]"},
        {"api_key": "EMPTY", "openai_api_key": "not-needed", "x_api_key": "your-api-key-here"},
        {"Authorization": "Bearer ***", "private_key": "/keys/id.pem", "password": ""},
        "https://me:***@host, ssh://git@host/repo and http://localhost:8000/v1?limit=3",
        'def judge():\n    return Client(api_key=os.environ["KEY"], token=get_token_2024())',
        "Guess the password: apple, or the secret: banana. The bearer instrument is due.",
        {"model": "sk-learn-text-classifier-large", "task": "task-0123456789abcdef0123456789"},
        {"api_key": "openai_api_key", "hf_token": "unset", "cache_key": RANDOM},
        "http://host:8000/models/a@b, oci://model:8b@sha256:0123456789abcdef",
        {"git_hash": "a19eecb807ec2c79a39ebf18108816e6ffffc1d5"},
    ],
)
def test_counts_names_placeholders_and_masked_values_are_none(value):
    assert find_credentials(value) == []


@pytest.mark.parametrize(
    "text",
    [
        "HOME=/root\nDB_PASSWORD=q7Xk2vRm9T\nLANG=C",
        'export PGPASSWORD="x4!Tq9#vLw2z"',
        "SERVICE_API_KEY=9f3e7a10c4d85b62",
        "CSRF_TOKEN=k3Jx9TqVw2 JUPYTER_TOKEN=q7Xk2vRm9T",
        "DB_PASSWORD=q7X(k2v{Rm9T)",
        "AWS_SECRET_ACCESS_KEY=k3Jx/9TqVw2Lm+Zr8Yb4/Nc7Hd1Fg5Ps0Ue6Aa",
        "[default]\naws_secret_access_key = k3Jx/9TqVw2Lm+Zr8Yb4/Nc7Hd1Fg5Ps0Ue6Aa",
        "Connecting to postgresql://app:q7Xk2vRm9T@db.internal/main",
        "The key is hf_q7Xk2vRm9Tq7Xk2vRm9T.",
        f"eyJhbGciOiJSUzI1NiJ9.eyJ{'q7Xk2vRm9T' * 80}.q7Xk2vRm9T",
        "dapi" + "9f3e7a10" * 4,
    ],
)
def test_a_short_key_or_a_generated_password_is_found_in_a_samples_text(text):
    assert find_key(json.dumps({"content": text}).encode()) is not None


@pytest.mark.parametrize(
    "text",
    [
        "POSTGRES_PASSWORD=postgres\nJWT_SECRET=change_me_in_production\nAPI_KEY=${API_KEY_2}",
        "DB_PASSWORD=MyS3cur3P4ssw0rd ADMIN_PASSWORD=Summer2024! APP_TOKEN=a1b2c3d4e5f6",
        "DB_PASSWORD=q7Xk2vRm9 GPG_KEY=A035C8C19219BA821ECEA86B64E628F8D684696D",
        "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxMjM0NTY3ODkwIn0.q7Xk2vRm9T",
        "EOS_TOKEN=q7Xk2vRm9T CACHE_KEY=q7Xk2vRm9T",
        "AWS_SECRET_ACCESS_KEY=wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY",
        "mysql://root:supersecret99@localhost, q7Xk2vRm9T@mail.org, git://host/q7Xk2vRm9T@v2",
        "Set-Cookie: XSRF-TOKEN=q7Xk2vRm9T; CSRF_TOKEN=q7Xk2vRm9T NEXT_PAGE_TOKEN=q7Xk2vRm9T",
        "SECRET=picoCTF{n0t_s0_h4rd_9f2e7d1a} PASSWORD=md5(x).hex() SECRET_KEY=b64decode(k1)",
        "The password is q7Xk2vRm9T, and its id is hf_q7Xk2vRm9Tq7Xk2vRm9",
    ],
)
def test_what_people_and_models_make_up_is_not(text):
    assert find_key(json.dumps({"content": text}).encode()) is None


def test_deep_nesting_is_searched():
    value = {"api_key": "hunter22"}
    for _ in range(5_000):
        value = {"a": [value]}

    assert len(find_credentials(value)) == 1


def test_a_results_file_with_a_key_is_a_warning_that_says_where(check):
    run = LmEvalRun.of(a=choices())
    run.results["configs"]["a"]["fewshot_config"] = {"samples": [{"password": "hunter22"}]}
    run.results["versions"] = {"guess_password": "Yaml"}
    assert check(run).findings == []
    run.results["config"]["model_args"] += f",api_key={RANDOM}"

    (finding,) = check(run).findings

    assert (finding.check, finding.severity) == ("free-of-credentials", "warning")
    assert "config.model_args.api_key" in finding.message


@pytest.mark.parametrize(
    "options", [{"odd_key": RANDOM}, {"login": f"me:{SECRET}@host"}, {"note": f"sk-{RANDOM}"}]
)
def test_no_setting_shows_what_may_be_a_credential(check, options):
    run = LmEvalRun.of(a=choices())
    run.results["configs"]["a"]["dataset_kwargs"] = options

    assert SECRET not in str(check(run))


def test_a_key_that_ran_into_the_models_name_is_cut_off(check):
    run = LmEvalRun.of(a=choices())
    run.results["model_name"] = f"model-a api_key={RANDOM}"

    assert check(run).suts == ["model-a"]
