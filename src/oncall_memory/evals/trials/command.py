"""An agent in any language: a command that is started for each turn and speaks JSON."""

import asyncio
import json
import os
import shlex
import shutil
import signal
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, JsonValue, NonNegativeInt, ValidationError

from oncall_memory.errors import InputError
from oncall_memory.evals.trials.protocol import Turn
from oncall_memory.evals.trials.turns import LoggedProposal, UserCodeError
from oncall_memory.text.wording import clip

LONGEST_REPLY = 1_000_000  # bytes
STDERR_KEPT = 4_000  # bytes, from the end


class _CommandReply(BaseModel):
    action: JsonValue
    reason: str | None = None
    cites: list[str] | None = None
    note: str | None = None
    query: str | None = None
    prompt: str | None = None
    input_tokens: NonNegativeInt | None = None
    output_tokens: NonNegativeInt | None = None


class CommandAgent:
    """An agent that runs an external command for each turn, with JSON on stdin and stdout.

    The command is split as a shell would split it, but is run without one.
    """

    def __init__(self, command: str) -> None:
        try:
            self._arguments = shlex.split(command)
        except ValueError as error:
            raise InputError(f"--agent-command: {error}.", field="agent_command") from None
        if not (self._arguments and shutil.which(self._arguments[0])):
            raise InputError(
                f"--agent-command: {next(iter(self._arguments), '')!r} is not a program that can "
                "be run. Name the interpreter, as in 'node agent.mjs', and put pipes or variables "
                "inside sh -c '...'.",
                field="agent_command",
            )

    def __str__(self) -> str:
        return shlex.join(self._arguments)

    @property
    def script(self) -> Path | None:
        """The agent's script: the first file among the command's arguments, or its program."""
        program, *others = self._arguments
        # Path.is_file raises on an argument too long for a name, such as an inline script.
        named = [*others, program]
        return next((Path(name) for name in named if os.path.isfile(name)), None)  # noqa: PTH113

    async def __call__(self, turn: Turn) -> LoggedProposal:
        request = {
            "brief": turn.brief,
            "history": [{"id": note.id, "text": note.text} for note in turn.history],
            "recalled": [{"id": note.id, "text": note.text} for note in turn.recalled],
            "seed": turn.seed,
        }
        process, output = await asyncio.get_running_loop().subprocess_exec(
            _Output, *self._arguments, start_new_session=True
        )
        try:
            stdin = process.get_pipe_transport(0)
            assert isinstance(stdin, asyncio.WriteTransport)
            stdin.write(json.dumps(request).encode() + b"\n")
            stdin.write_eof()
            await output.ended.wait()
        except asyncio.CancelledError as cancelled:
            cancelled.stderr = output.stderr  # type: ignore[attr-defined]  # for a time-out's row
            raise
        finally:
            if not output.closed:
                with suppress(OSError):
                    os.killpg(process.get_pid(), signal.SIGKILL)  # and whatever it started
                await output.exited.wait()
            process.close()
        if len(output.stdout) > LONGEST_REPLY:
            raise UserCodeError(f"the reply is longer than {LONGEST_REPLY:,} bytes", output.stderr)
        if status := process.get_returncode():
            said = f"the command exited with {status}: {_error_line(output.stderr)}"
            raise UserCodeError(said.removesuffix(": "), output.stderr)
        return _proposal(output.stdout.decode("utf-8-sig", "replace"), output.stderr)


class _Output(asyncio.SubprocessProtocol):
    """Collects a subprocess's stdout and stderr up to size limits, which `communicate` lacks."""

    def __init__(self) -> None:
        self.stdout = bytearray()
        self.exited = asyncio.Event()
        self.ended = asyncio.Event()  # there is no more to wait for
        self.closed = False
        self._stderr = b""

    @property
    def stderr(self) -> str:
        return self._stderr.decode("utf-8", "replace")

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 2:
            self._stderr = (self._stderr + data)[-STDERR_KEPT:]
        elif not self.ended.is_set():
            self.stdout += data
            if len(self.stdout) > LONGEST_REPLY:
                self.ended.set()

    def process_exited(self) -> None:
        self.exited.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed = True
        self.ended.set()


def _error_line(stderr: str) -> str:
    """Pick stderr's last unindented line, preferring one that contains "error"."""
    lines = [line for line in stderr.splitlines() if line[:1].strip()]
    named = [line for line in lines if "error" in line.casefold()]
    return (named or lines or [""])[-1]


def _proposal(text: str, stderr: str) -> LoggedProposal:
    try:
        reply = _CommandReply.model_validate_json(text)
    except ValidationError as error:
        problem = error.errors()[0]
        if problem["loc"]:
            raise UserCodeError(
                f"the reply's {problem['loc'][0]}: {problem['msg']}", stderr
            ) from None
        raise UserCodeError(
            "standard output must be one JSON object, with logs on standard error; it was "
            f"{clip(text, 100)!r}",
            stderr,
        ) from None
    if reply.action is None:
        raise UserCodeError("the reply's action is null", stderr)
    action = reply.action if isinstance(reply.action, str) else json.dumps(reply.action)
    fields = reply.model_dump(exclude={"action"}, exclude_none=True)
    return LoggedProposal(action=action, stderr=stderr, **fields)
