import { hasDrafts } from "../core/drafts";
import { signOut } from "../core/session";
import { Ask, showDialog } from "../ui/dialog";

/** Signing out takes the drafts off this computer, so with any there it asks first. */
export function askToSignOut() {
  if (!hasDrafts()) return signOut();
  showDialog(
    <Ask title="Sign out, and discard your drafts?" verb="Sign out" isDangerous onConfirm={signOut}>
      <p class="muted">This browser has something that you typed, and have not sent or saved.</p>
    </Ask>,
  );
}
