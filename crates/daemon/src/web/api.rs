//! The requests under `/api/`.

use std::sync::Arc;

use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use evaps_core::error::{Error, ErrorCode, Result};
use evaps_robot::sensing::SkillName;
use serde::Deserialize;
use serde_json::{Value, json};

use super::skills::{Draft, Format};
use super::{Front, upload};
use crate::service::Kept;

/// All pages record under one name, so that a reloaded page can finish what it began.
const RECORDER: &str = "page";

type Shared = State<Arc<Front>>;
pub(super) type Reply = Result<Json<Value>, Failure>;

pub(super) struct Failure(Error);

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let status = match self.0.code {
            ErrorCode::BadInput => StatusCode::BAD_REQUEST,
            ErrorCode::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            ErrorCode::Busy => StatusCode::CONFLICT,
            ErrorCode::NotFound => StatusCode::NOT_FOUND,
            ErrorCode::World => StatusCode::BAD_GATEWAY,
            ErrorCode::Internal => StatusCode::INTERNAL_SERVER_ERROR,
        };
        (status, Json(json!({"error": self.0}))).into_response()
    }
}

pub(super) fn routes() -> Router<Arc<Front>> {
    Router::new()
        .route("/stop", post(stop))
        .route("/command", post(command))
        .route("/skills", get(skills))
        .route("/skill", get(skill))
        .route("/preview", post(preview))
        .route("/export", get(export))
        .route("/bag", post(upload::bag))
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Command {
    /// Gives a name in the form in which it is stored.
    Name {
        skill: SkillName,
    },
    Begin {
        skill: SkillName,
    },
    End,
    Discard,
    KeepCorrection,
    DiscardCorrection,
    Remove {
        skill: SkillName,
        id: u64,
    },
    Restore {
        skill: SkillName,
        id: u64,
    },
    Learn {
        skill: SkillName,
    },
    AddVersion {
        skill: SkillName,
        text: String,
    },
    Approve {
        skill: SkillName,
        version: u64,
    },
    ApproveUnverified {
        skill: SkillName,
        version: u64,
    },
    NewRoom {
        job: Option<String>,
    },
    /// Lets the playground's scripted person drive.
    Show,
}

async fn stop(State(front): Shared) -> StatusCode {
    front.stop();
    StatusCode::NO_CONTENT
}

async fn command(State(front): Shared, Json(command): Json<Value>) -> Reply {
    let command = serde_json::from_value(command).map_err(Error::bad_input)?;
    Ok(Json(front.blocking(move |front| obey(front, command)).await?))
}

fn obey(front: &Front, command: Command) -> Result<Value> {
    let service = &front.service;
    let playground =
        || front.playground.as_ref().ok_or_else(|| Error::not_found("this is no playground"));
    match command {
        Command::Name { skill } => return Ok(json!({"skill": skill.as_str()})),
        Command::End => return service.end(RECORDER).map(kept),
        Command::KeepCorrection => return service.keep_correction().map(kept),
        Command::AddVersion { skill, text } => {
            return Ok(json!({"version": service.add_version(&skill, &text)?.number}));
        }
        Command::Begin { skill } => service.begin(RECORDER, &skill)?,
        Command::Discard => service.discard_any()?,
        Command::DiscardCorrection => service.discard_correction()?,
        Command::Remove { skill, id } => service.remove(&skill, id)?,
        Command::Restore { skill, id } => service.restore(&skill, id)?,
        Command::Learn { skill } => service.learn(&skill)?,
        Command::Approve { skill, version } => service.approve(&skill, version)?,
        Command::ApproveUnverified { skill, version } => {
            service.approve_unverified(&skill, version)?
        }
        Command::NewRoom { job } => {
            let request = job.map_or_else(|| json!({}), |job| json!({"job": job}));
            playground()?.ask("new-room", &request)?;
        }
        Command::Show => drop(playground()?.ask("show", &json!({}))?),
    }
    Ok(json!({}))
}

pub(super) fn kept(kept: Kept) -> Value {
    json!({"ids": kept.ids, "warnings": kept.warnings})
}

async fn skills(State(front): Shared) -> Reply {
    let skills = front.blocking(|front| front.service.skills()).await?;
    let skills = skills.iter().map(|it| {
        let (name, examples) = (it.name.as_str(), it.examples);
        json!({"name": name, "examples": examples, "latest": it.latest, "approved": it.approved})
    });
    Ok(Json(skills.collect()))
}

#[derive(Deserialize)]
struct Which {
    skill: SkillName,
    /// The newest, by default.
    version: Option<u64>,
}

async fn skill(State(front): Shared, Query(which): Query<Which>) -> Result<Response, Failure> {
    let document = move |front: &Front| front.skill_document(&which.skill, which.version);
    // A large document is written out on the other thread too.
    Ok(front.heavy(move |front| document(front).map(|it| Json(it).into_response())).await?)
}

async fn preview(State(front): Shared, Json(draft): Json<Draft>) -> Result<Response, Failure> {
    Ok(front.heavy(move |front| front.preview(&draft).map(|it| Json(it).into_response())).await?)
}

#[derive(Deserialize)]
struct Export {
    skill: SkillName,
    version: u64,
    format: Format,
}

async fn export(State(front): Shared, Query(it): Query<Export>) -> Result<String, Failure> {
    Ok(front.blocking(move |front| front.export(&it.skill, it.version, it.format)).await?)
}
