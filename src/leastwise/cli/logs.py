"""The log, on standard error: plain lines for a person, or one JSON object a line for a collector."""

import json
import logging
from datetime import UTC, datetime


class _AsJson(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            **{key: value for key, value in getattr(record, "fields", {}).items() if value is not None},
        }
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return json.dumps(line, default=str)


def log_to_stderr(*, as_json: bool = False, as_service: bool = False) -> None:
    """A service's lines are timed, and the warnings of the libraries that we use take the same form."""
    plain = "%(asctime)s %(levelname)s %(message)s" if as_service else "leastwise: %(message)s"
    handler = logging.StreamHandler()
    handler.setFormatter(_AsJson() if as_json else logging.Formatter(plain))
    logger = logging.getLogger("leastwise")
    logger.handlers, logger.propagate = [handler], False
    logger.setLevel(logging.INFO)
    logging.getLogger("leastwise.servers").setLevel(logging.WARNING)
    if as_service:
        logging.getLogger().handlers = [handler]
        logging.captureWarnings(True)
