//! Taking a bag from the browser.

use std::future::poll_fn;
use std::io::Write;
use std::os::fd::AsRawFd;
use std::path::Path;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::body::{Body, HttpBody};
use axum::extract::{Query, State};
use evaps_core::error::{Error, ErrorCode, OrFail};
use evaps_robot::sensing::SkillName;
use serde::Deserialize;
use tokio::time::timeout;

use super::Front;
use super::api::{Reply, kept};

const PATIENCE: Duration = Duration::from_secs(20);
const CANNOT_KEEP: &str = "cannot hold the upload in the temporary folder";

#[derive(Deserialize)]
pub(super) struct Upload {
    skill: SkillName,
    /// The file's name, for messages.
    name: String,
}

/// The bag's pictures are not masked yet, so it lies in a nameless file, which even a kill leaves no
/// trace of.
pub(super) async fn bag(
    State(front): State<Arc<Front>>,
    Query(Upload { skill, name }): Query<Upload>,
    mut body: Body,
) -> Reply {
    let _turn = front.upload.try_lock().map_err(|_| Error::busy("another upload is under way"))?;
    let limit = front.settings.upload_mib;
    let check = |bytes: u64| match bytes > limit << 20 {
        true => Err(Error::too_large(format!(
            "{name} is over {limit} MiB; record less, or raise `web.upload_mib`"
        ))),
        false => Ok(()),
    };
    check(body.size_hint().lower())?;
    let (mut file, mut bytes) =
        (tempfile::tempfile().or_fail(ErrorCode::Internal, CANNOT_KEEP)?, 0);
    let broke_off = || Error::bad_input(format!("the upload of {name} broke off; try again"));
    while let Some(frame) = timeout(PATIENCE, poll_fn(|cx| Pin::new(&mut body).poll_frame(cx)))
        .await
        .map_err(|_| broke_off())?
    {
        let chunk = frame.map_err(|_| broke_off())?.into_data().unwrap_or_default();
        bytes += chunk.len() as u64;
        check(bytes)?;
        let write = move |_: &Front| {
            file.write_all(&chunk).map(|()| file).or_fail(ErrorCode::Internal, CANNOT_KEEP)
        };
        file = front.blocking(write).await?;
    }
    let import = move |front: &Front| {
        let path = format!("/proc/self/fd/{}", file.as_raw_fd());
        let renamed = |text: &str| text.replace(&path, &name);
        let outcome = front.service.import(&skill, Path::new(&path));
        let mut kept = outcome.map_err(|error| Error::new(error.code, renamed(&error.message)))?;
        kept.warnings.iter_mut().for_each(|warning| *warning = renamed(warning));
        Ok(kept)
    };
    Ok(Json(kept(front.heavy(import).await?)))
}
