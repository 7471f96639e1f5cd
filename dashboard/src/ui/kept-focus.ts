import { useEffect } from "preact/hooks";

/**
 * For a page whose buttons go once they have done their work. The focus then moves to the current tab, where a second
 * Enter does no harm. Inside a scrolling part the browser keeps the keyboard's place by itself.
 */
export function useKeptFocus() {
  useEffect(() => {
    let last: Element | undefined;
    const note = ({ target }: Event) => {
      last = target instanceof Element && !target.closest(".scroller") ? target : undefined;
    };
    const observer = new MutationObserver(() => {
      if (!last || last.isConnected || document.activeElement !== document.body) return;
      document.querySelector<HTMLElement>('.tabs [aria-current="page"]')?.focus({ preventScroll: true });
    });
    document.addEventListener("focusin", note);
    observer.observe(document.body, { childList: true, subtree: true });
    return () => {
      document.removeEventListener("focusin", note);
      observer.disconnect();
    };
  }, []);
}
