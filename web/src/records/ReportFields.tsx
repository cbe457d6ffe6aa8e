import { useServices } from "../api/incidents";
import { TextArea, TextField } from "../ui/Field";
import { LogsField } from "./LogsField";
import type { Report } from "./report";

interface Props {
  value: Report;
  lost: string[];
  update: (patch: Partial<Report>) => void;
}

export function ReportFields({ value, lost, update }: Props) {
  const services = useServices();
  return (
    <>
      <div className="grid gap-3 sm:grid-cols-[minmax(0,2fr)_minmax(0,1fr)]">
        <TextField
          label="Title"
          required
          pattern=".*\S.*"
          placeholder="What is going wrong?"
          value={value.title}
          onChange={(title) => update({ title })}
        />
        <TextField
          label="Service"
          autoCapitalize="none"
          spellCheck={false}
          suggestions={services}
          value={value.service}
          onChange={(service) => update({ service })}
        />
      </div>
      <TextArea
        label="Description"
        value={value.description}
        onChange={(description) => update({ description })}
      />
      <TextArea
        label="Symptoms"
        placeholder="One on each line"
        rows={2}
        value={value.symptoms}
        onChange={(symptoms) => update({ symptoms })}
      />
      <LogsField
        value={value.logs}
        lost={lost.includes("logs")}
        onChange={(logs) => update({ logs })}
      />
    </>
  );
}
