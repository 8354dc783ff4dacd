"""WSGI environ keys through which the gateway and the application communicate. No header can set them."""

ARRIVED_AT = "podium.arrived_at"
# Marks a preflight call, in which the application only decides whether it accepts the body.
BODY_PENDING = "podium.body_pending"
# Set by the application in a preflight call: the maximum size of the body, in bytes.
BODY_LIMIT = "podium.body_limit"
# The exception that interrupted the receipt of the body.
BODY_ERROR = "podium.body_error"
# Set by the application: a `JobRecorder`, and whether the user may have jobs.
JOB_RECORDER = "podium.job_recorder"
IS_ORGANIZER = "podium.is_organizer"

# A body of up to this many bytes needs no preflight call.
DEFAULT_BODY_LIMIT = 2 << 20
