import { useSources } from "../api/imports";
import type { Schemas } from "../api/types";
import { fieldName } from "../lib/fields";
import { day } from "../lib/format";
import { ErrorNotice } from "../ui/Notice";
import { Bullets, Fold } from "../ui/Text";

const UNNAMED = { person: "A person", file: "An import", alert: "An alert" };

/** Whose word each field of a record is. */
export function Sources({ id }: { id: string }) {
  return (
    <Fold summary="Who said what">
      <Fields id={id} />
    </Fold>
  );
}

function Fields({ id }: { id: string }) {
  const { data, error } = useSources(id);
  const who = ({ kind, name, at }: Schemas["FieldSource"]) =>
    `${name ?? UNNAMED[kind]}, ${day(at)}`;
  const said = new Map<string, string[]>();
  for (const [field, source] of Object.entries(data?.fields ?? {})) {
    said.set(who(source), [...(said.get(who(source)) ?? []), fieldName(field)]);
  }
  return (
    <>
      <ErrorNotice error={error} />
      <Bullets items={[...said].map(([source, fields]) => `${source}: ${fields.join(", ")}`)} />
    </>
  );
}
