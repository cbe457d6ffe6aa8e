import { FileText, Paperclip } from "lucide-react";
import { useState } from "react";
import { count, number } from "../lib/format";
import { Button } from "../ui/Button";
import { TextArea } from "../ui/Field";
import { DropZone, FileButton } from "../ui/Files";
import { ErrorNotice, Notice } from "../ui/Notice";
import { readLogs } from "./logFiles";

// A text area with more than this makes every keystroke on the page slow.
const LONGEST_EDITABLE = 100_000;

interface Props {
  value: string;
  /** The logs were too large to come through a reload. */
  lost: boolean;
  onChange: (logs: string) => void;
}

export function LogsField({ value, lost, onChange }: Props) {
  const [error, setError] = useState<Error | null>(null);
  const append = (logs: string) => onChange(value ? `${value}\n${logs}` : logs);

  function attach(files: File[]) {
    setError(null);
    readLogs(files).then(append, setError);
  }

  return (
    <DropZone onFiles={attach}>
      <div className="space-y-2">
        {value.length > LONGEST_EDITABLE ? (
          <div>
            <p className="mb-1 text-sm font-medium">Logs</p>
            <div className="flex items-center gap-3 rounded-lg bg-well p-3 text-sm">
              <FileText aria-hidden className="size-5 shrink-0 text-muted" />
              <p role="status" className="flex-1">
                {count(countLines(value), "line")} attached, {number(value.length)} characters
              </p>
              <Button small onClick={() => onChange("")}>
                Remove logs
              </Button>
            </div>
          </div>
        ) : (
          <TextArea
            label="Logs"
            mono
            rows={5}
            wrap="off"
            value={value}
            onChange={onChange}
            onPaste={(event) => {
              const pasted = event.clipboardData.getData("text");
              if (pasted.length <= LONGEST_EDITABLE) return;
              event.preventDefault();
              const { selectionStart, selectionEnd } = event.currentTarget;
              onChange(value.slice(0, selectionStart) + pasted + value.slice(selectionEnd));
            }}
          />
        )}
        <div className="flex items-center gap-3">
          <FileButton icon={Paperclip} onFiles={attach}>
            Attach logs
          </FileButton>
          <p className="text-xs text-muted">
            Or paste or drop them. Secrets are masked on arrival.
          </p>
        </div>
        {lost && (
          <Notice tone="warn">
            The logs were too large to keep through a reload. Add them again.
          </Notice>
        )}
        <ErrorNotice error={error} />
      </div>
    </DropZone>
  );
}

function countLines(text: string): number {
  let lines = text.endsWith("\n") ? 0 : 1;
  for (let at = text.indexOf("\n"); at >= 0; at = text.indexOf("\n", at + 1)) lines++;
  return lines;
}
