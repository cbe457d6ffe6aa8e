import type { LucideIcon } from "lucide-react";
import { useState, type ReactNode } from "react";
import { buttonClass } from "./Button";

interface Props {
  onFiles: (files: File[]) => void;
  children: ReactNode;
}

export function FileButton({ icon: Icon, onFiles, children }: Props & { icon: LucideIcon }) {
  const focus = "cursor-pointer outline-offset-2 outline-accent has-focus-visible:outline-2";
  return (
    <label className={buttonClass({ small: true }, `relative ${focus}`)}>
      <Icon aria-hidden className="size-4" />
      {children}
      <input
        type="file"
        multiple
        className="sr-only"
        onChange={(event) => {
          const files = [...(event.target.files ?? [])];
          // Cleared, so that choosing the same file again counts as a change.
          event.target.value = "";
          if (files.length) onFiles(files);
        }}
      />
    </label>
  );
}

export function DropZone({ onFiles, children }: Props) {
  const [over, setOver] = useState(false);
  return (
    <div
      className={over ? "rounded-lg outline-2 outline-offset-4 outline-accent outline-dashed" : ""}
      onDragOver={(event) => {
        if (!event.dataTransfer.types.includes("Files")) return;
        event.preventDefault();
        setOver(true);
      }}
      onDragLeave={() => setOver(false)}
      onDrop={(event) => {
        setOver(false);
        if (!event.dataTransfer.files.length) return;
        event.preventDefault();
        onFiles([...event.dataTransfer.files]);
      }}
    >
      {children}
    </div>
  );
}
