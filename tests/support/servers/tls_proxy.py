"""nginx, as a company's ingress runs it: it ends TLS, and passes plain HTTP on."""

from contextlib import asynccontextmanager

from hivelet_operator.pki.certificates import for_service
from tests.support.servers.programs import free_port, from_conda_forge, server

_CONFIG = """
user {user}; daemon off; master_process off; pid nginx.pid; error_log error.log;
events {{}}
http {{
  access_log off; client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
  server {{
    listen 127.0.0.1:{port} ssl; ssl_certificate tls.crt; ssl_certificate_key tls.key;
    location / {{
      proxy_pass {upstream}; proxy_http_version 1.1;
      proxy_set_header Host $http_host; proxy_set_header X-Forwarded-Proto $scheme;
    }}
  }}
}}
"""


@asynccontextmanager
async def tls_proxy(folder, upstream):
    """Yields its URL. Its authority is `ca.crt` in the folder."""
    folder.mkdir()
    for name, content in for_service("proxy", "test").items():
        (folder / name).write_bytes(content)
    port, user = free_port(), f"{folder.owner()} {folder.group()}"
    (folder / "nginx.conf").write_text(_CONFIG.format(port=port, upstream=upstream, user=user))
    nginx = (await from_conda_forge("nginx")).with_name("sbin") / "nginx"
    async with server(folder, port, nginx, "-p", folder, "-c", "nginx.conf", "-e", "error.log"):
        yield f"https://localhost:{port}"
