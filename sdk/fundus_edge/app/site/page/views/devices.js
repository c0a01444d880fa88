// Takes the place of the station's list of paired devices: this phone's storage, its exports and its speed.
import * as api from "../api.js";
import { fill, h, refresh } from "../dom.js";
import { isExported } from "../phone/archive.js";
import { deleteSpare, isSpare } from "../phone/deleting.js";
import { state } from "../phone/installation.js";
import { language, t } from "../words.js";
import { notices } from "./notices.js";
import { confirmed, download, exportName, guarded } from "./parts.js";
import { figures, timingView } from "./timing.js";

export async function devicesView({ station, signal }, part) {
  if (part === "timing") return timingView({ signal });
  const [stock, trouble] = [h("div.stack"), h("div")];

  async function takeStock() {
    const [exams, { usage }] = await Promise.all([api.exams(), state()]);
    const spare = exams.filter(isSpare()).length;
    const remove = guarded(trouble, async () => {
      const lines = [t("delete.all", { count: spare }), t("phone.delete.check"), t("delete.warning")];
      if (!(await confirmed(t("phone.delete.question"), lines, t("delete.confirm")))) return;
      await deleteSpare(spare);
      refresh();
    });
    const counts = {
      "phone.exams": exams.length.toLocaleString(language),
      "phone.unexported": (exams.length - exams.filter(isExported()).length).toLocaleString(language),
      "phone.usage": `${Math.round(usage / 1e6).toLocaleString(language)} MB`,
    };
    fill(stock, figures(counts), spare > 0 && h("button", { onclick: remove }, t("phone.delete")));
  }

  const exportAll = guarded(trouble, async () => {
    fill(trouble, h("p", { role: "status" }, t("phone.exporting")));
    download(await api.exportUrl("export.zip", {}), exportName("export.zip"));
    fill(trouble);
    await takeStock();
  });

  await takeStock();
  return {
    main: [
      h("h1", null, t("tab.devices")),
      h("p", null, t("phone.lead")),
      notices({ signal, reassuring: true }),
      stock,
      h("a.button", { href: "#/devices/timing" }, t("timing.title")),
      h("small", null, `${t("sheet.model")}: ${station.model.name} (${station.model.checksum.slice(0, 12)})`),
    ],
    dock: h("div.stack", null, trouble, h("button.primary", { onclick: exportAll }, t("phone.export"))),
  };
}
