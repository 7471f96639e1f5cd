// Syntax colours. Fetched only when a diff is shown.
import DOMPurify from "dompurify";
import hljs from "highlight.js/lib/common";

const MAX_LINE_CHARS = 500;
const RULES = { ALLOWED_TAGS: ["span"], ALLOWED_ATTR: ["class"], RETURN_DOM_FRAGMENT: true as const };

export function colour(line: HTMLElement, text: string, language: string) {
  if (text.length > MAX_LINE_CHARS || !hljs.getLanguage(language)) return;
  const { value } = hljs.highlight(text, { language });
  line.replaceChildren(value.includes("<") ? (DOMPurify.sanitize(`<span>${value}</span>`, RULES) ?? text) : text);
}
