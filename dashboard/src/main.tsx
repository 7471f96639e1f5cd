import "./styles/base.css";
import "./styles/controls.css";
import "./styles/shell.css";
import "./styles/content.css";
import "./styles/run.css";
import "./styles/pages.css";
import { render } from "preact";
import { connect } from "./core/live";
import { App } from "./shell/app";
import { onKey } from "./shell/keys";

connect();
addEventListener("keydown", onKey);
render(<App />, document.getElementById("app") as HTMLElement);
