// The app's own words, and those of the station's that would be untrue on a phone.
import { LANGUAGES } from "../words.js";

Object.assign(LANGUAGES.en, {
  "tab.devices": "This phone",
  "result.options": "Delete",
  "capture.resend": "Try again",
  "capture.repeat": "That photograph was given before. Take a new one.",
  "outbox.banner": "Photographs not screened: {count}. Tap to open.",
  "outbox.kept": "Not in the exam yet. The photograph is kept on this phone.",
  "outbox.unsafe": "Not saved, because this browser cannot store it. Keep this page open.",

  "phone.lead":
    "Photographs are screened and kept on this phone alone. If it is lost, so is every exam that you have not exported.",
  "phone.downloading": "Downloading the model. Stay online until this note goes.",
  "phone.failed": "The app is not stored on this phone",
  "phone.failed.hint":
    "It will not open offline. Go online, leave private browsing, and check that there is free space.",
  "phone.ready": "Ready to work offline",
  "phone.update": "A new version is ready",
  "phone.update.hint": "Your exams stay as they are.",
  "phone.update.button": "Update now",
  "phone.fragile": "The browser may erase these exams",
  "phone.fragile.hint": "It has not agreed to keep them. Add the app to the home screen, and export every day.",
  "phone.fragile.button": "Ask it again",
  "phone.add": "Add to the home screen",
  "phone.persistent": "The browser has agreed to keep the exams",
  "phone.full": "Storage is almost full",
  "phone.full.hint": "Export the exams, and then delete them under This phone.",
  "phone.exams": "Exams",
  "phone.unexported": "Not exported yet",
  "phone.usage": "Space used",
  "phone.export": "Export every exam (zip)",
  "phone.exporting": "Making the zip…",
  "phone.delete": "Delete exported exams",
  "phone.delete.question": "Delete the exported exams?",
  "phone.delete.check":
    "First check that a station has imported the zip: this phone cannot tell whether the file was saved. Unfinished exams, and those that changed after the export, stay.",

  "timing.title": "Time the model",
  "timing.lead": "A sample photograph is screened {count} times. Keep this page in view.",
  "timing.label": "This phone’s make and model",
  "timing.start": "Start",
  "timing.progress": "{done} of {count}",
  "timing.total": "A result (median)",
  "timing.p90": "9 in 10 results",
  "timing.decode": "Reading the file",
  "timing.locate": "Finding the retina",
  "timing.screen": "Screening",
  "timing.save": "Save for edge-bench",

  "error.bad_request": "This was not accepted. Check what you entered, and try again.",
  "error.too_large": "The photograph is over 64 MB or 120 megapixels. Choose a smaller one.",
  "error.unreadable":
    "This file is damaged or cannot be read here, and was not saved. Copy it again, or choose a JPEG or PNG file.",
  "error.disk_full":
    "This phone’s storage is full, so this was not saved. Export and delete old exams, or free some space, and try again.",
  "error.storage": "The browser could not use its storage. Allow site data, open the app again, and retry.",
  "error.model": "The model could not run. Close other apps, and open this one again, online if you can.",
  "error.nothing_to_export": "There is no exam to export. Start one, or widen the search.",
});

Object.assign(LANGUAGES.es, {
  "tab.devices": "Este teléfono",
  "result.options": "Eliminar",
  "capture.resend": "Reintentar",
  "capture.repeat": "Esa foto ya se usó. Tome una nueva.",
  "outbox.banner": "Fotos sin analizar: {count}. Toque para abrir.",
  "outbox.kept": "Aún no está en el examen. La foto se conserva en este teléfono.",
  "outbox.unsafe": "No se guardó, porque este navegador no puede almacenarla. No cierre esta página.",

  "phone.lead":
    "Las fotos se analizan y se guardan solo en este teléfono. Si se pierde, se pierden los exámenes que no haya exportado.",
  "phone.downloading": "Descargando el modelo. Siga en línea hasta que desaparezca este aviso.",
  "phone.failed": "La aplicación no está guardada en este teléfono",
  "phone.failed.hint":
    "No se abrirá sin conexión. Conéctese, salga del modo privado y compruebe que haya espacio libre.",
  "phone.ready": "Lista para trabajar sin conexión",
  "phone.update": "Hay una nueva versión",
  "phone.update.hint": "Sus exámenes no cambian.",
  "phone.update.button": "Actualizar ahora",
  "phone.fragile": "El navegador podría borrar estos exámenes",
  "phone.fragile.hint": "No ha aceptado conservarlos. Añada la aplicación a la pantalla de inicio y exporte cada día.",
  "phone.fragile.button": "Pedirlo de nuevo",
  "phone.add": "Añadir a la pantalla de inicio",
  "phone.persistent": "El navegador aceptó conservar los exámenes",
  "phone.full": "El almacenamiento está casi lleno",
  "phone.full.hint": "Exporte los exámenes y luego elimínelos en Este teléfono.",
  "phone.exams": "Exámenes",
  "phone.unexported": "Aún sin exportar",
  "phone.usage": "Espacio usado",
  "phone.export": "Exportar todos los exámenes (zip)",
  "phone.exporting": "Creando el zip…",
  "phone.delete": "Eliminar los exámenes exportados",
  "phone.delete.question": "¿Eliminar los exámenes exportados?",
  "phone.delete.check":
    "Compruebe antes que una estación haya importado el zip: este teléfono no sabe si el archivo se guardó. Se conservan los exámenes sin terminar y los que cambiaron después de exportar.",

  "timing.title": "Medir la velocidad del modelo",
  "timing.lead": "Se analiza una foto de muestra {count} veces. Mantenga esta página a la vista.",
  "timing.label": "Marca y modelo de este teléfono",
  "timing.start": "Empezar",
  "timing.progress": "{done} de {count}",
  "timing.total": "Un resultado (mediana)",
  "timing.p90": "9 de cada 10 resultados",
  "timing.decode": "Leer el archivo",
  "timing.locate": "Encontrar la retina",
  "timing.screen": "Analizar",
  "timing.save": "Guardar para edge-bench",

  "error.bad_request": "No se aceptó. Revise lo que escribió e inténtelo de nuevo.",
  "error.too_large": "La foto supera los 64 MB o los 120 megapíxeles. Elija una más pequeña.",
  "error.unreadable":
    "El archivo está dañado o no se puede leer aquí, y no se guardó. Cópielo de nuevo o elija un archivo JPEG o PNG.",
  "error.disk_full":
    "El almacenamiento del teléfono está lleno y esto no se guardó. Exporte y elimine exámenes antiguos, o libere espacio, e inténtelo de nuevo.",
  "error.storage":
    "El navegador no pudo usar su almacenamiento. Permita los datos del sitio, vuelva a abrir la aplicación y reinténtelo.",
  "error.model": "No se pudo ejecutar el modelo. Cierre otras aplicaciones y vuelva a abrir esta, en línea si puede.",
  "error.nothing_to_export": "No hay exámenes que exportar. Inicie uno o amplíe la búsqueda.",
});
