import * as api from "../api.js";
import { field, fill, h, icon, refresh } from "../dom.js";
import { t, when } from "../words.js";
import { ask, confirmed, folded, guarded } from "./parts.js";

export async function devicesView({ station }) {
  const [devices, deletions] = await Promise.all([api.devices(), api.deletions()]);
  const place = h("div");

  function row({ id, name, used, current }) {
    const revoke = guarded(place, async () => {
      if (!(await confirmed(t("devices.question", { name }), [t("devices.warning")], t("devices.revoke")))) return;
      await api.revokeDevice(id);
      refresh();
    });
    const rename = guarded(place, async () => {
      const wanted = await askName(t("devices.rename"), name, t("save"));
      if (wanted && (await api.renameDevice(id, wanted))) refresh();
    });
    const title = h("strong", { dir: "auto" }, current ? `${name} (${t("devices.this")})` : name);
    const buttons = [
      h("button", { onclick: rename }, t("devices.rename")),
      h("button", { onclick: revoke }, t("devices.revoke")),
    ];
    const words = h("div", null, title, h("small", null, t("devices.used", { when: when(used) })));
    return h("div.item.device", null, words, h("span.row", null, buttons));
  }

  const invite = guarded(place, async () => {
    const name = await askName(t("devices.pair"), "", t("result.continue"));
    if (name === null) return;
    const { qr, link } = await api.invite(name);
    const words = [h("p", null, t("devices.scan")), h("small", null, link)];
    fill(place, h("section.card.invitation", null, h("img", { src: qr, alt: "QR" }), words));
    place.scrollIntoView();
  });

  const deletion = ({ exam, created, author, photos }) => {
    const signed = h("small", null, [when(created), author].filter(Boolean).join(" · "));
    return h(
      "div.item",
      null,
      h("div", null, `${t("sheet.exam")} ${exam} · ${t("delete.photos", { photos })}`, signed),
    );
  };
  return {
    main: [
      h("h1", null, t("tab.devices")),
      h("p", null, t("devices.lead")),
      place,
      h("div.list", null, devices.map(row)),
      deletions.length > 0 && folded(t("devices.deletions"), h("div.list", null, deletions.map(deletion))),
      h("small", null, `${t("sheet.model")}: ${station.model.name} (${station.model.checksum.slice(0, 12)})`),
    ],
    dock: station.lan
      ? h("button.primary", { onclick: invite }, icon("add"), t("devices.pair"))
      : h("small", null, t("devices.loopback")),
  };
}

/** Resolves to null if it is cancelled. */
async function askName(title, value, words) {
  const input = h("input", { value, maxLength: 60, autocomplete: "off" });
  input.onkeydown = (event) => {
    if (event.key !== "Enter") return;
    event.preventDefault();
    input.closest("dialog").close("yes");
  };
  const answers = [
    ["yes", words, "primary"],
    ["", t("cancel"), "quiet"],
  ];
  return (await ask(title, [field(t("devices.name"), input)], answers)) ? input.value.trim() : null;
}
