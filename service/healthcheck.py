"""The images' health check, `python -m service.healthcheck`. It fails unless the server is up."""

import os
import ssl
import sys
from http.client import HTTPConnection, HTTPSConnection

if __name__ == "__main__":
    address = "127.0.0.1", int(os.environ.get("HAMW_PORT") or 8000)
    unchecked = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # the certificate is for another name
    unchecked.check_hostname, unchecked.verify_mode = False, ssl.CERT_NONE
    server = (
        HTTPSConnection(*address, context=unchecked)
        if os.environ.get("HAMW_TLS_CERTIFICATE")
        else HTTPConnection(*address)
    )
    server.request("GET", "/health")
    sys.exit(server.getresponse().status != 200)
