import { expect, test } from "vitest";
import { readLogs } from "./logFiles";

const file = (...bytes: number[]) => new File([new Uint8Array(bytes)], "app.log");

test.each([
  ["UTF-8", file(0x63, 0xc3, 0xa9)],
  ["UTF-16", file(0xff, 0xfe, 0x63, 0, 0xe9, 0)],
  ["Windows-1252", file(0x63, 0xe9)],
])("a log in %s is read", async (_, log) => {
  expect(await readLogs([log])).toBe("cé");
});

test("an archive and an empty file are refused by name", async () => {
  await expect(readLogs([file(0x1f, 0x8b, 8, 0, 0)])).rejects.toThrow("app.log is not text");
  await expect(readLogs([file()])).rejects.toThrow("app.log is empty");
});
