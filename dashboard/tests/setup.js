// Lets Node load the dashboard's .ts modules as they are. What has JSX or needs a page is tested in Chromium instead.
import { registerHooks } from "node:module";

// The sources leave out the ending of a file that they import, which Node does not guess.
registerHooks({
  resolve(specifier, context, next) {
    const isSource =
      specifier.startsWith(".") && !/\.\w+$/.test(specifier) && !context.parentURL.includes("node_modules");
    return next(isSource ? `${specifier}.ts` : specifier, context);
  },
});

const events = new EventTarget();
globalThis.addEventListener = events.addEventListener.bind(events);
globalThis.dispatchEvent = events.dispatchEvent.bind(events);
globalThis.localStorage = sessionStorage; // Node's own, which is in memory
