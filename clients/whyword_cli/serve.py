"""`whyword serve`."""

import argparse
import logging

from whyword_cli import options


def register(commands: options.Commands) -> None:
    serve = commands.add_parser(
        "serve",
        help="serve models over HTTP and gRPC",
        epilog="Every setting is also an environment variable, such as WHYWORD_API_KEY; see docs/service.md.",
    )
    serve.add_argument("--model", dest="models", action="append", metavar="M", help=f"{options.MODEL_HELP}; repeatable")
    serve.add_argument("--host", help="(default: 127.0.0.1)")
    serve.add_argument("--port", type=int, help="for HTTP (default: 3000)")
    serve.add_argument("--grpc-port", type=int, metavar="PORT", help="(default: 50051; 0 takes any free one)")
    options.add_device(serve, default=None)
    serve.add_argument("--timeout", type=float, metavar="SECONDS", help="the longest deadline (default: 60)")
    serve.add_argument("--tls-cert", metavar="FILE", help="a PEM certificate chain, for both protocols")
    serve.add_argument("--tls-key", metavar="FILE", help="its key")
    serve.set_defaults(run=_serve)


def _serve(args: argparse.Namespace) -> None:
    from whyword_service.settings import ServiceSettings

    settings = ServiceSettings.read(
        **{name: value for name, value in vars(args).items() if name in ServiceSettings.model_fields}
    )
    for handler in logging.getLogger("whyword").handlers:
        handler.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
    from whyword_service.server import serve

    serve(settings)
