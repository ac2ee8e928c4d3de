"""The port of a `files` tool."""

import errno
import os
from functools import partial
from itertools import islice
from pathlib import Path

from leastwise.core.outcomes import Reply, ToolError, text_block
from leastwise.core.world import Files, Run, Scope
from leastwise.policy.declared.files import folders_in, on_path
from leastwise.tools.deadline import Deadline
from leastwise.tools.files import text
from leastwise.tools.files.walk import Walk
from leastwise.tools.gates import SetUp

_WORDS = {
    errno.ENOENT: "There is no such file or folder",
    errno.ENOTDIR: "The path, or a part of it, is not a folder",
    errno.ELOOP: "The path changed while the call ran",
}


class FilesTool:
    def __init__(self, operation: str, folder: Path, files: Files, timeout: float) -> None:
        self._operation = operation
        self._folder = folder
        self._files = files
        self._timeout = timeout
        self.gate = None if os.open in os.supports_dir_fd else SetUp(_refuse_this_system)

    def run(self, request: Run) -> Reply:
        return self._run(request, Deadline(self._timeout))

    async def arun(self, request: Run) -> Reply:
        deadline = Deadline(self._timeout)
        return await deadline.off_the_loop(partial(self._run, request, deadline))

    def _run(self, request: Run, deadline: Deadline) -> Reply:
        arguments = request.arguments
        try:
            if self._operation == "read":
                return text.read(arguments["path"], arguments["start_line"], deadline)
            if self._operation != "write":
                return self._walk(request, deadline)
            text.write(arguments["path"], content := arguments["content"].encode(), deadline)
        except TimeoutError:
            raise
        except OSError as error:
            raise ToolError(f"{_WORDS.get(error.errno or 0, error.strerror)}.") from None
        return Reply([text_block(said := f"Wrote {len(content):,} byte{'s' * (len(content) != 1)}.")], said)

    def _walk(self, request: Run, deadline: Deadline) -> Reply:
        arguments, route = request.arguments, request.route
        assert route is not None
        bounds, scope = folders_in(route.constraints), Scope(request.caller, self._files, {}, request.role)
        constraints = on_path(route.constraints)

        def admits(path: str, is_folder: bool) -> bool:
            # A pattern such as `.*\.md` is about files, and must not hide the folders that they are in.
            if is_folder:
                return not any(bound.check(path, scope) for bound in bounds)
            return not any(constraint.miss({"path": path}, scope) for constraint in constraints)

        walk = Walk(self._folder, self._files, admits, deadline)
        if self._operation == "list":
            found = walk.listing(arguments["path"])
        else:
            found = walk.matches(arguments["path"], arguments["text"], arguments.get("name") or "*")
        rows = list(islice(found, route.most_rows + 1))  # The route's cut drops the last, and says so.
        notice = f"[Cut short: {walk.unsearched} files or folders were too large or could not be read.]"
        return Reply([], rows, cut_short=notice if walk.unsearched else None)


def _refuse_this_system() -> None:
    raise OSError("this system cannot open a file without following links")
