"""The words whose meaning is certain. A word that has two meanings in eye clinics does not belong here.

Phrases are separated by commas. Letter case, accents and word order make no difference.
"""

# Other names of the same finding.
FINDINGS = {
    "diabetic_retinopathy": "dr, referable dr, referable diabetic retinopathy, rdr, retinopatía diabética",
    "macular_oedema": "macular edema, dme, dmo, csme, csmo, diabetic macular edema, diabetic macular oedema, "
    "clinically significant macular edema, clinically significant macular oedema, edema macular, emd, emcs, "
    "edema macular diabético, edema macular clínicamente significativo",
    "maculopathy": "maculopatía, diabetic maculopathy, maculopatía diabética",
    "glaucoma": "glaucomatous, glaucomatous optic neuropathy, referable glaucoma, glaukom, glaucome",
    "glaucoma_suspect": "suspected glaucoma, suspicious glaucoma, possible glaucoma, probable glaucoma, "
    "sospecha de glaucoma, sospechoso de glaucoma, posible glaucoma",
    "cataract": "cataracts, catarata, cataratas, cataracte, katarakt",
    "amd": "armd, age related macular degeneration, macular degeneration, dmae, dmre, dmla, "
    "degeneración macular, degeneración macular asociada a la edad, "
    "degeneración macular relacionada con la edad",
    "wet_amd": "namd, wamd, nvamd",
    "myopia": "pathological myopia, pathologic myopia, degenerative myopia, myopic maculopathy, "
    "myopic degeneration, miopía, miopía patológica, miopía degenerativa, maculopatía miópica",
    "hypertensive_retinopathy": "hypertensive, retinopatía hipertensiva",
    "toxoplasmosis": "toxo, ocular toxoplasmosis, toxoplasmosis ocular, toxoplasmose",
    "toxoplasmosis_active": "active toxoplasmosis, active toxo, toxoplasmosis activa",
    "retinal_detachment": "detached retina, desprendimiento de retina",
    "vascular_occlusion": "retinal vascular occlusion, oclusión vascular, oclusión vascular retiniana",
    "artery_occlusion": "retinal artery occlusion, arterial occlusion, oclusión arterial, "
    "oclusión arterial retiniana",
    "disc_swelling": "swollen disc, optic disc swelling, disc edema, disc oedema, optic disc edema, "
    "optic disc oedema, papilledema, papilloedema, papiledema, edema de papila, edema de disco",
    "epiretinal_membrane": "macular pucker, membrana epirretiniana, membrana epirretinal",
    "macular_hole": "agujero macular",
    "optic_atrophy": "optic nerve atrophy, atrofia óptica, atrofia del nervio óptico",
    "retinitis_pigmentosa": "retinosis pigmentaria, retinitis pigmentaria",
    "central_serous_chorioretinopathy": "central serous retinopathy, coriorretinopatía serosa central",
    "preretinal_haemorrhage": "preretinal hemorrhage, hemorragia prerretiniana",
    "vitreous_haemorrhage": "vitreous hemorrhage, hemorragia vítrea, hemovítreo",
    "rop": "retinopathy of prematurity, retinopatía del prematuro",
    "scar": "chorioretinal scar, retinal scar, cicatriz, cicatriz coriorretiniana",
    "drusen": "drusas",
    "drusen_or_flecks": "",
    "large_cup": "large optic cup",
    "other_abnormality": "other, others, other abnormalities, other disease, other diseases, otro, otra, "
    "otros, otras, otra patología",
    "abnormal": "anormal, diseased, pathological, patológico, unhealthy, not normal",
}
# Each is a kind of a finding, or says more than one label does.
_AMD = ("amd", "armd", "macular degeneration", "age related macular degeneration", "dmae", "dmre",
        "degeneración macular")  # fmt: skip
_WET = ("wet", "neovascular", "exudative", "húmeda", "exudativa")
_DRY = ("dry", "atrophic", "nonexudative", "nonneovascular", "nonexudativa", "seca", "atrófica")
KINDS = {
    "glaucoma": "poag, pacg, ntg, oag, open angle glaucoma, primary open angle glaucoma, "
    "angle closure glaucoma, primary angle closure glaucoma, normal tension glaucoma, neovascular glaucoma, "
    "gpaa, gpac, glaucoma de ángulo abierto, glaucoma primario de ángulo abierto, "
    "glaucoma de ángulo cerrado, glaucoma primario de ángulo cerrado, glaucoma crónico simple",
    "cataract": "nuclear cataract, cortical cataract, posterior subcapsular cataract, subcapsular cataract, "
    "nuclear sclerosis, nuclear sclerotic cataract, congenital cataract, catarata nuclear, "
    "catarata cortical, catarata subcapsular, catarata subcapsular posterior, catarata congénita",
    "wet_amd": ", ".join(f"{kind} {amd}" for kind in _WET for amd in _AMD),
    "amd + no wet_amd": ", ".join(f"{kind} {amd}" for kind in _DRY for amd in _AMD)
    + ", geographic atrophy, atrofia geográfica, early amd, intermediate amd",
    "macular_oedema": "cme, cmo, ci dme, cystoid macular edema, cystoid macular oedema",
    "toxoplasmosis + no toxoplasmosis_active": "inactive toxoplasmosis, inactive toxo, toxoplasmosis scar, "
    "toxo scar, toxoplasmosis inactiva, cicatriz de toxoplasmosis",
    "vascular_occlusion + no artery_occlusion": "rvo, crvo, brvo, vein occlusion, retinal vein occlusion, "
    "central vein occlusion, branch vein occlusion, central retinal vein occlusion, "
    "branch retinal vein occlusion, ovr, ovcr, orvr, oclusión venosa, oclusión venosa retiniana, "
    "oclusión de vena central de la retina, oclusión de rama venosa, trombosis venosa retiniana",
    "artery_occlusion": "rao, crao, brao, central retinal artery occlusion, branch retinal artery occlusion, "
    "oacr, oclusión de arteria central de la retina, oclusión de rama arterial",
    "retinal_detachment": "rrd, rhegmatogenous retinal detachment, tractional retinal detachment, "
    "desprendimiento de retina regmatógeno",
    "epiretinal_membrane": "erm, macular epiretinal membrane",
    "central_serous_chorioretinopathy": "csr, cscr",
}
# These leave a finding the same finding. DR has grades instead, and mild myopia is no disease of the retina.
DEGREES = (
    "mild, moderate, severe, early, advanced, late, dense, mature, immature, senile, chronic, leve, "
    "moderado, moderada, severo, severa, grave, incipiente, avanzado, avanzada, madura, senil, crónico"
)
NO_DEGREES = frozenset({"diabetic_retinopathy", "myopia", "drusen", "abnormal"})

_SEVERITIES = {
    1: ("mild", "leve"),
    2: ("moderate", "moderada", "moderado"),
    3: ("severe", "very severe", "severa", "severo", "muy severa", "grave"),
}
_DR = ("dr", "diabetic retinopathy", "rd", "retinopatía diabética")
_NPDR = ("npdr", "rdnp", *(f"{kind} {dr}" for kind in ("nonproliferative", "nonproliferativa") for dr in _DR),
         "nonproliferative", "nonproliferativa", "nonproliferative retinopathy")  # fmt: skip
_PDR = ("pdr", "rdp", "proliferative", "proliferativa", "proliferative retinopathy", "proliferate dr",
        *(f"{kind} {dr}" for kind in ("proliferative", "proliferativa") for dr in _DR))  # fmt: skip
DR_GRADES = {
    "dr_grade 0": "no retinopathy, no apparent retinopathy, sin retinopatía, sin retinopatía aparente, "
    "no rd, sin rd, nodr, r0",
    **{
        f"dr_grade {grade}": ", ".join(f"{word} {dr}" for word in names for dr in (*_DR, *_NPDR))
        for grade, names in _SEVERITIES.items()
    },
    "dr_grade 1-3": ", ".join(_NPDR),
    "dr_grade 4": ", ".join(
        f"{word} {dr}"
        for word in ("", "early", "high risk", "severe", "advanced", "alto riesgo")
        for dr in _PDR
    ),
    "no diabetic_retinopathy": "non referable dr, no referable dr, nrdr, non referable diabetic retinopathy",
}
# Certain only among grades of DR. R2 and R3 are other grades in England than in Scotland.
AMONG_DR_GRADES = {
    **{
        f"dr_grade {grade}": ", ".join(f"{word}, {word} retinopathy, {word} retinopatía" for word in names)
        for grade, names in _SEVERITIES.items()
    },
    "dr_grade 4": "r4, proliferate",
    "diabetic_retinopathy": "retinopathy, retinopatía",
}
AMONG_DR_GRADES["dr_grade 1"] += ", r1"

NO_FINDING = {
    "normal": "normal, normals, normale, normales, normal fundus, normal retina, healthy, healthy retina, "
    "healthy fundus, control, controls, nad, wnl, within normal limits, unremarkable, no abnormality, "
    "no abnormalities, no abnormality detected, nothing abnormal detected, no disease, no pathology, "
    "no finding, no findings, nrg, sano, sana, sanos, sanas, sin patología, sin patología aparente, "
    "sin alteraciones, sin hallazgos, sin hallazgos patológicos, sin lesiones, sin particularidades, "
    "fondo de ojo normal, fo normal, retina sana, dentro de límites normales, dln, saudável, sain, gesund, "
    "正常",
    "normal + maybe dr_grade": "no referral, non referable, not referable, no derivar, no referible",
    "abnormal": "refer, referable, referral, derivar, referible",
    "unfit": "ungradable, ungradeable, not gradable, non gradable, unfit, unreadable, unusable, "
    "unassessable, blurry, blurred, out of focus, too dark, poor quality, bad quality, low quality, "
    "poor image quality, low image quality, insufficient quality, poor image, inadequate, reject, rejected, "
    "retake, no evaluable, no valorable, no graduable, no gradable, ilegible, borrosa, borroso, "
    "desenfocada, mala calidad, baja calidad, calidad insuficiente",
    "ignore": "exclude, excluded, excluir, excluido, excluida",
}
UNKNOWN = (
    "na, nan, null, unknown, unlabelled, unlabeled, unsorted, ungraded, not graded, uncertain, unsure, "
    "not sure, pending, tbd, missing, desconocido, pendiente, sin dato, sin datos, sin clasificar"
)
YES = (
    "yes, y, true, t, positive, pos, present, x, sí, presente, positivo, positiva, verdadero, sim, oui, ja, "
    "verdadeiro, vrai, wahr"
)
NO = (
    "no, n, false, f, negative, neg, absent, none, nil, ausente, negativo, negativa, falso, ninguno, "
    "ninguna, não, non, nein, faux, falsch"
)
# In a column about the photograph's quality.
QUALITY = {
    "fit": "good, usable, adequate, acceptable, excellent, ok, gradable, gradeable, buena, bueno, adecuada, "
    "aceptable, evaluable, valorable",
    "unfit": "bad, poor, insufficient, mala, malo, insuficiente, inadecuada",
}
MASKS = {
    "exudates": "exudate, hard exudate, hard exudates, exudados, exudados duros",
    "haemorrhages": "haemorrhage, hemorrhage, hemorrhages, hemorragias",
    "disc": "disk, optic disc, optic disk, disco, disco óptico, papila",
    "cup": "optic cup, copa, excavación",
}
SCALES = {
    "dr_grade": "dr level, dr stage, dr severity, icdr, dr icdr, icdr grade, retinopathy grade, "
    "retinopathy level, diabetic retinopathy grade, diabetic retinopathy level, adjudicated dr grade, "
    "grado rd, grado de rd, grado de retinopatía, grado de retinopatía diabética",
}
EYES = {
    "left": "left, l, le, os, oi, oe, left eye, ojo izquierdo, izquierdo, izquierda, izq, esquerdo, gauche, "
    "links",
    "right": "right, r, re, od, right eye, ojo derecho, derecho, derecha, der, direito, droit, rechts",
}
PARTS = {
    "train": "train, training, entrenamiento",
    "validation": "val, valid, validation, evaluation, validación",
    "test": "test, testing, prueba",
}
