"""pyftpdlib and aiosmtpd, in this process."""

import contextlib
import email
import email.policy
import queue
import ssl
import threading

from pki import issue, save
from serving import free_port, run_tare
from support import missing

try:
    from aiosmtpd.controller import Controller
    from aiosmtpd.smtp import AuthResult
    from pyftpdlib import authorizers, handlers, ioloop, servers
except ImportError:
    Controller = None

PASSWORD = "p@ss wörd"
IN_URL = "ada:p%40ss%20w%C3%B6rd@"


def tare(*words, content=b"", **environment):
    return run_tare(*words, given=content, text=False, **environment)


def certificates(folder):
    """The root's file, and the server's with its key."""
    root = issue("root")
    leaf = issue("server", root, hosts=["localhost"])
    return save(folder / "root.pem", root), save(folder / "server.pem", leaf, leaf.key_pem)


@contextlib.contextmanager
def ftp_server(folder, identity=None, without=(), **settings):
    """Gives the port. With an identity it demands TLS. `without` are commands that it lacks."""
    if not Controller:
        missing("python3-pyftpdlib")
    users = authorizers.DummyAuthorizer()
    users.add_user("ada", PASSWORD, str(folder), "elraw")
    users.add_anonymous(str(folder))
    users.user_table["anonymous"]["perm"] = "elrw"
    base = handlers.TLS_FTPHandler if identity else handlers.FTPHandler
    handler = type("Handler", (base,), {
        "authorizer": users, "auth_failed_timeout": 0, "banner": "Welcome\r\n" + "to it " * 20,
        "certfile": str(identity), "tls_control_required": True, "tls_data_required": True,
        "proto_cmds": {k: v for k, v in base.proto_cmds.items() if k not in without}, **settings})
    server = servers.FTPServer(("127.0.0.1", 0), handler, ioloop.IOLoop())
    done = threading.Event()

    def turn():
        while not done.is_set():
            server.ioloop.loop(0.02, blocking=False)

    worker = threading.Thread(target=turn)
    worker.start()
    try:
        yield server.address[1]
    finally:
        done.set()
        worker.join()
        server.close_all()


class Mailbox(queue.Queue):
    """It refuses recipients called nobody, and everything while it is `closed`."""
    closed = False

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address.startswith("nobody") or self.closed:
            return "550 No such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        mail = email.message_from_bytes(envelope.content, policy=email.policy.default)
        mail.envelope, mail.user = envelope, session.auth_data
        mail.secure = server.transport.get_extra_info("ssl_object") is not None
        self.put(mail)
        return "250 OK"


@contextlib.contextmanager
def mail_server(identity=None, implicit=False, **settings):
    if not Controller:
        missing("python3-aiosmtpd")

    def check(server, session, envelope, mechanism, given):
        good = given.password == (PASSWORD.encode() * (20 if len(given.login) > 9 else 1))
        return AuthResult(success=good, handled=False, auth_data=(mechanism, given.login))

    if identity:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(identity)
        settings |= {"ssl_context" if implicit else "tls_context": context, "authenticator": check,
                     "auth_require_tls": not implicit}
    box = Mailbox()
    box.port = free_port()
    controller = Controller(box, "127.0.0.1", box.port, ready_timeout=60, server_hostname="mail",
                            **settings)
    controller.start()
    try:
        yield box
    finally:
        controller.stop()
