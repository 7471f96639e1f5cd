// Where each list was left, so that Esc and Back find the same filter, rows and focus.
import type { RefObject } from "preact";
import { useLayoutEffect } from "preact/hooks";
import { here, isReturning, segments } from "./router";

interface Place {
  scrollTop: number;
  /** The address of the row that was opened. */
  opened?: string | null;
}

const places = new Map<string, Place>();

/** Where the page now shown was left, if the person has come back to it. */
export const placeLeft = (): Place => (isReturning && places.get(here())) || { scrollTop: 0 };

/** Keeps the place in a list's scrolling box. Deeper pages, such as a run's, place themselves. */
export function useKeptPlace(element: RefObject<HTMLElement | null>) {
  useLayoutEffect(() => {
    const box = element.current;
    if (!box || segments.value.length > 1) return;
    const { scrollTop, opened } = placeLeft();
    places.set(here(), { scrollTop });
    box.scrollTo(0, scrollTop);
    [...box.querySelectorAll("a")].find((row) => row.getAttribute("href") === opened)?.focus({ preventScroll: true });
    const note = ({ target }: Event) => {
      const opened = (target as Element).closest("a")?.getAttribute("href");
      if (box.isConnected)
        places.set(here(), { scrollTop: box.scrollTop, opened: opened ?? places.get(here())?.opened });
    };
    box.addEventListener("scroll", note);
    box.addEventListener("click", note);
  }, []);
}
