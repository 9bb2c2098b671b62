// Starts the page's parts, and draws them whenever the store changes.

import { newRoom } from "./actions.js";
import { renderDemonstrations } from "./demonstrations.js";
import { renderDock } from "./dock.js";
import { find } from "./dom.js";
import { startDriving } from "./driving.js";
import { renderEditor } from "./editor.js";
import { renderHealth } from "./health.js";
import { renderHome, startHome } from "./home.js";
import { startLink } from "./link.js";
import { startLoading } from "./loading.js";
import { renderProgram } from "./program.js";
import { renderSkill } from "./skill.js";
import { renderStage, startStage } from "./stage.js";
import { onChange, store } from "./store.js";
import { renderVersions } from "./versions.js";

onChange(() => {
  find("#home").hidden = store.name !== null;
  find("#skill").hidden = store.name === null;
  renderHealth();
  renderStage();
  renderDock();
  renderHome();
  renderSkill();
  renderDemonstrations();
  renderProgram();
  renderVersions();
  renderEditor();
});
find("#new-room").addEventListener("click", newRoom);
startStage();
startHome();
startDriving();
startLoading();
startLink();
