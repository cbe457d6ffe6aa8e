import type { ConnectorConfig } from "../api/connectors";

export type Kind = ConnectorConfig["kind"];

/** Each kind of source: its name, what its address is, and the settings that apply to it. */
export const KINDS: Record<Kind, { label: string; address: string; settings: string[] }> = {
  git: {
    label: "Git",
    address: "The address that you clone from.",
    settings: ["branch", "paths", "runbooks", "link", "user"],
  },
  confluence: {
    label: "Confluence",
    address: "Of a space, or of a page with all below it.",
    settings: ["runbooks", "user", "api_url"],
  },
  jira: {
    label: "Jira",
    address: "Such as https://SITE.atlassian.net.",
    settings: ["query", "user", "api_url"],
  },
  github: {
    label: "GitHub issues",
    address: "Such as https://github.com/OWNER/NAME.",
    settings: ["labels", "api_url"],
  },
};
