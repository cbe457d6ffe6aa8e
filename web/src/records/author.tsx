import { load, save } from "../lib/storage";
import { createStore, useStore } from "../lib/store";
import { TextField } from "../ui/Field";

const author = createStore(load<string>("author", "localStorage") ?? "");

/** The name that this browser's changes are signed with, if any. */
export const useAuthor = () => useStore(author).trim() || undefined;

export function AuthorField() {
  return (
    <TextField
      label="Your name"
      hint="Optional. It goes into the record's revisions."
      className="max-w-xs"
      value={useStore(author)}
      onChange={(name) => {
        author.set(name);
        save("author", name, "localStorage");
      }}
    />
  );
}
