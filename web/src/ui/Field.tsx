import { useId, type ComponentProps, type ReactNode } from "react";

interface Labelled {
  label: string;
  hint?: ReactNode;
  className?: string;
}

interface Control {
  id: string;
  "aria-describedby"?: string;
}

function Field(props: Labelled & { children: (control: Control) => ReactNode }) {
  const id = useId();
  const hintId = props.hint ? `${id}-hint` : undefined;
  return (
    <div className={`min-w-0 ${props.className ?? ""}`}>
      <label htmlFor={id} className="mb-1 block text-sm font-medium">
        {props.label}
      </label>
      {props.children({ id, "aria-describedby": hintId })}
      {props.hint && (
        <p id={hintId} className="mt-1 text-xs text-muted">
          {props.hint}
        </p>
      )}
    </div>
  );
}

type Props<Tag extends "input" | "textarea" | "select"> = Labelled &
  Omit<ComponentProps<Tag>, "onChange" | "value"> & {
    value: string;
    onChange: (value: string) => void;
  };

export function TextField(props: Props<"input"> & { suggestions?: string[] }) {
  const { label, hint, className, onChange, suggestions, ...rest } = props;
  return (
    <Field {...{ label, hint, className }}>
      {(control) => (
        <>
          <input
            className="input"
            autoComplete="off"
            list={suggestions && `${control.id}-list`}
            onChange={(event) => onChange(event.target.value)}
            {...control}
            {...rest}
          />
          {suggestions && (
            <datalist id={`${control.id}-list`}>
              {suggestions.map((suggestion) => (
                <option key={suggestion} value={suggestion} />
              ))}
            </datalist>
          )}
        </>
      )}
    </Field>
  );
}

export function TextArea(props: Props<"textarea"> & { mono?: boolean }) {
  const { label, hint, className, onChange, mono, ...rest } = props;
  return (
    <Field {...{ label, hint, className }}>
      {(control) => (
        <textarea
          className={`input ${mono ? "font-mono sm:text-xs" : "field-sizing-content max-h-64 min-h-16"}`}
          rows={3}
          spellCheck={!mono}
          onChange={(event) => onChange(event.target.value)}
          {...control}
          {...rest}
        />
      )}
    </Field>
  );
}

export function Select(props: Props<"select"> & { options: Record<string, string> }) {
  const { label, hint, className, onChange, options, ...rest } = props;
  return (
    <Field {...{ label, hint, className }}>
      {(control) => (
        <select
          className="input"
          onChange={(event) => onChange(event.target.value)}
          {...control}
          {...rest}
        >
          {Object.entries(options).map(([value, text]) => (
            <option key={value} value={value}>
              {text}
            </option>
          ))}
        </select>
      )}
    </Field>
  );
}

interface CheckboxProps {
  checked: boolean;
  onChange: (checked: boolean) => void;
  disabled?: boolean;
  children: ReactNode;
}

export function Checkbox({ onChange, children, ...rest }: CheckboxProps) {
  return (
    <label className="flex items-start gap-2.5 py-1.5 text-sm">
      <input
        type="checkbox"
        className="size-5 shrink-0"
        onChange={(event) => onChange(event.target.checked)}
        {...rest}
      />
      <span className="min-w-0">{children}</span>
    </label>
  );
}
