# What a report page carries: its style first, then its scripts in the order in which they run.
set(report_files style.css format.js charts.js validation.js masks.js tasks.js quality.js runs.js sweep.js pages.js)
list(TRANSFORM report_files PREPEND ${PROJECT_SOURCE_DIR}/src/report/assets/)
xarxa_embed(report_assets report_asset report/report.h ${report_files})
