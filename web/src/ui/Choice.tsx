import { useId } from "react";
import { TONES, type Tone } from "./Badge";

interface Props<T> {
  label: string;
  options: { value: T; label: string; tone?: Tone }[];
  value: T;
  onChange: (value: T) => void;
}

/** One of a few values, all in view. Radio buttons underneath, so the arrow keys work. */
export function Choice<T>({ label, options, value, onChange }: Props<T>) {
  const name = useId();
  return (
    <div role="radiogroup" aria-label={label} className="flex flex-wrap gap-1">
      {options.map((option) => {
        const chosen = option.value === value;
        const look = chosen
          ? `border-current font-semibold ${TONES[option.tone ?? "accent"]}`
          : "bg-card text-muted hover:text-ink";
        return (
          <label
            key={option.label}
            className={`relative flex min-h-9 items-center rounded-lg border px-2.5 text-sm whitespace-nowrap outline-offset-2 outline-accent has-focus-visible:outline-2 ${look}`}
          >
            <input
              type="radio"
              name={name}
              checked={chosen}
              onChange={() => onChange(option.value)}
              className="absolute inset-0 size-full cursor-pointer opacity-0"
            />
            {option.label}
          </label>
        );
      })}
    </div>
  );
}
