"""A private authority, with a certificate for a server on loopback and one for a client."""

import ssl
import subprocess


class Authority:
    def __init__(self, folder):
        self.folder = folder
        self.ca_key, self.ca_cert = self.issue("ca")
        signed = ["-CA", self.ca_cert, "-CAkey", self.ca_key]
        self.server_key, self.server_cert = self.issue(
            "server", *signed, "-addext", "subjectAltName=IP:127.0.0.1"
        )
        self.client_key, self.client_cert = self.issue("client", *signed)

    def issue(self, name, *flags):
        key, cert = self.folder / f"{name}.key", self.folder / f"{name}.pem"
        command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
        subprocess.run(
            [*command.split(), "-subj", f"/CN={name}", "-keyout", key, "-out", cert, *flags],
            check=True,
            capture_output=True,
        )
        return key, cert

    def context(self):
        """For a server that insists on a client certificate."""
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=self.ca_cert)
        context.load_cert_chain(self.server_cert, self.server_key)
        context.verify_mode = ssl.CERT_REQUIRED
        return context
