// The only place where outside text becomes markup. Raw HTML is escaped, and the result is sanitised as well.
import DOMPurify from "dompurify";
import { Marked } from "marked";
import { useLayoutEffect, useRef } from "preact/hooks";

const TAGS = "a blockquote br code del details em h1 h2 h3 h4 h5 h6 hr kbd li ol p pre strong sub summary sup";
const RULES = {
  ALLOWED_TAGS: `${TAGS} table tbody td th thead tr ul`.split(" "),
  ALLOWED_ATTR: ["href", "start"],
  ADD_URI_SAFE_ATTR: ["start"],
  ALLOWED_URI_REGEXP: /^(https?:\/\/|mailto:)/i,
  ALLOW_DATA_ATTR: false,
  ALLOW_ARIA_ATTR: false,
  RETURN_DOM_FRAGMENT: true as const,
};

const escaped = (text: string) => text.replace(/[&<>"]/g, (character) => `&#${character.charCodeAt(0)};`);

const marked = new Marked({
  breaks: true,
  renderer: {
    html: ({ text }) =>
      text.replace(/<!--.*?-->/gs, "").replace(/<(?!\/?(br ?\/?|code|details|kbd|pre|sub|summary|sup)>)/g, "&lt;"),
    // Loading an image would tell its host who is reading.
    image: ({ href, text }) => `<a href="${escaped(href)}">Image: ${escaped(text || href)}</a>`,
    checkbox: ({ checked }) => (checked ? "☑ " : "☐ "),
  },
});

export function Markdown({ text }: { text: string }) {
  const element = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    const content = DOMPurify.sanitize(marked.parse(text, { async: false }), RULES);
    for (const link of content?.querySelectorAll("a") ?? [])
      Object.assign(link, { target: "_blank", rel: "noreferrer" });
    for (const item of content?.querySelectorAll("li") ?? [])
      item.classList.toggle("task", /^\s*[☑☐]/.test(item.textContent));
    element.current?.replaceChildren(content ?? text);
  }, [text]);
  return <div class="markdown" ref={element} />;
}
