//! The page's files, which are part of the binary.

use axum::http::{StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};

macro_rules! files {
    ($($name:literal)*) => {
        &[$(($name, include_str!(concat!("../../page/src/", $name)))),*]
    };
}

const FILES: &[(&str, &str)] = files! {
    "index.html" "icon.svg" "base.css" "panel.css" "robot.css"
    "actions.js" "api.js" "demonstrations.js" "dock.js" "dom.js" "driving.js" "editor.js"
    "health.js" "home.js" "link.js" "loading.js" "main.js" "program.js" "skill.js" "stage.js"
    "store.js" "toast.js" "versions.js" "words.js"
};

pub(super) async fn asset(uri: Uri) -> Response {
    let name = uri.path().strip_prefix('/').filter(|name| !name.is_empty()).unwrap_or("index.html");
    let mut files = FILES.iter().chain(&[("theme.css", evaps_render::view::THEME)]);
    let Some((_, text)) = files.find(|(known, _)| *known == name) else {
        return (StatusCode::NOT_FOUND, "There is no such page.\n").into_response();
    };
    let kind = match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    ([(header::CONTENT_TYPE, kind)], *text).into_response()
}
