import { useMe } from "../api/access";
import { load, save } from "../lib/storage";
import { createStore, useStore } from "../lib/store";
import { TextField } from "../ui/Field";

const author = createStore(load<string>("author", "localStorage") ?? "");

/** The name that this browser's changes are signed with, if any. */
export const useAuthor = () => useStore(author).trim() || undefined;

/** Not for someone whom the server knows: it signs their changes itself. */
export function AuthorField() {
  const typed = useStore(author);
  if (useMe().data?.caller?.name) return null;
  return (
    <TextField
      label="Your name"
      hint="Optional. It goes into the record's revisions."
      className="max-w-xs"
      value={typed}
      onChange={(name) => {
        author.set(name);
        save("author", name, "localStorage");
      }}
    />
  );
}
