// biome-ignore-all lint/suspicious/noControlCharactersInRegex: control characters are what is looked for

/** Colours and cursor moves; titles and links; the choice of a character set, which `tput sgr0` prints. */
const CODES = /\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[ -/]*[0-~])/g;

/** What a program printed, as a terminal would leave it: without its codes, and with a progress bar's last state. */
export function plainText(printed: string): string {
  const lines = printed.replace(CODES, "").split("\n");
  return lines.map((line) => line.split("\r").findLast(Boolean) ?? "").join("\n");
}
