"""How an error travels over gRPC: a status, and trailers that say what the status cannot."""

CODE_TRAILER = "error-code"
RETRY_TRAILER = "retry-after"
REQUEST_ID = "x-request-id"

STATUS_NAMES = {
    400: "INVALID_ARGUMENT",
    401: "UNAUTHENTICATED",
    404: "NOT_FOUND",
    413: "RESOURCE_EXHAUSTED",
    429: "RESOURCE_EXHAUSTED",
    500: "INTERNAL",
    503: "UNAVAILABLE",
    504: "DEADLINE_EXCEEDED",
}
"""The name of the `grpc.StatusCode` for each HTTP status."""
