/** The text of a file, in whichever of the usual encodings it was saved. */
export async function readText(file: File): Promise<string> {
  const bytes = new Uint8Array(await file.arrayBuffer());
  // PowerShell redirects output as UTF-16.
  if (bytes[0] === 0xff && bytes[1] === 0xfe) return new TextDecoder("utf-16le").decode(bytes);
  if (bytes[0] === 0xfe && bytes[1] === 0xff) return new TextDecoder("utf-16be").decode(bytes);
  const text = new TextDecoder().decode(bytes);
  const legacy = text.includes("\ufffd") && !/[\u0080-\ufffc]/.test(text);
  return legacy ? new TextDecoder("windows-1252").decode(bytes) : text;
}
