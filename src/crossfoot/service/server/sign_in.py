"""Puts pages behind the server's password, with one sign-in for them and the Prefect UI."""

import hmac
from base64 import b64encode

from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.types import ASGIApp

# The UI keeps the password in local storage, where this page looks for it and leaves it.
_FORM = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<meta name="color-scheme" content="light dark">
<link rel="icon" href="data:,">
<title>Sign in · Crossfoot</title>
<form hidden style="font: 1rem/1.5 system-ui; max-width: 26rem; margin: 20vh auto; padding: 1rem">
  <h1>Crossfoot</h1>
  <p>Use the password of the Prefect UI: the whole line, name:secret.
    <code>crossfoot serve</code> says where it is when it starts.</p>
  <label>Password <input type="password" name="password" autofocus required></label>
  <button>Sign in</button>
  <p role="alert"></p>
</form>
<script>
  const form = document.forms[0], key = "prefect-password";
  const opens = async (headers) =>
    (await fetch(location.href, {method: "HEAD", headers})).status !== 401;
  async function signIn(token, complaint) {
    if (token && await opens({Authorization: `Basic ${token}`}) && await opens()) {
      localStorage.setItem(key, token);
      form.querySelector("[role=alert]").textContent = "Signed in.";
      return location.reload();
    }
    form.hidden = false;
    form.querySelector("[role=alert]").textContent = complaint;
  }
  form.onsubmit = (event) => {
    event.preventDefault();
    const bytes = new TextEncoder().encode(form.password.value.trim());
    signIn(btoa(String.fromCharCode(...bytes)), "That password is wrong, or cookies are off.");
  };
  signIn(localStorage.getItem(key), "");
</script>
"""


class SignIn(BaseHTTPMiddleware):
    """Takes HTTP Basic, and then a cookie that opens these pages and not the API."""

    def __init__(self, app: ASGIApp, password: str) -> None:
        super().__init__(app)
        self._header = b"Basic " + b64encode(password.encode())
        self._cookie = hmac.new(password.encode(), b"pages", "sha256").hexdigest()

    async def dispatch(self, request: Request, call_next: RequestResponseEndpoint) -> Response:
        header = request.headers.get("Authorization", "").encode()
        cookie = request.cookies.get("crossfoot", "").encode()
        if not (
            hmac.compare_digest(header, self._header)
            or hmac.compare_digest(cookie, self._cookie.encode())
        ):
            return HTMLResponse(_FORM, 401)
        response = await call_next(request)
        response.set_cookie("crossfoot", self._cookie, httponly=True, samesite="lax")
        return response
