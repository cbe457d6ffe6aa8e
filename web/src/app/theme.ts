import { load, save } from "../lib/storage";

type Theme = "light" | "dark";

const system = (): Theme => (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");

export function applySavedTheme() {
  const theme = load<Theme>("theme", "localStorage");
  if (theme) document.documentElement.dataset.theme = theme;
  else delete document.documentElement.dataset.theme;
}

/** Switching back to the system's theme forgets the choice, so the page follows it again. */
export function toggleTheme() {
  const next = (document.documentElement.dataset.theme ?? system()) === "dark" ? "light" : "dark";
  save("theme", next === system() ? undefined : next, "localStorage");
  applySavedTheme();
}
