// The documents that the daemon sends. Types only: the browser never loads this file.

/**
 * @typedef {{stamp: number, other_drives: boolean, state: State, room: Room | null}} Frame
 *
 * @typedef {object} State
 * @property {string} robot
 * @property {number[] | null} laser Centimetres for each degree anticlockwise; 0 is nothing seen.
 * @property {number[] | null} depth
 * @property {boolean} has_camera
 * @property {Sensor[]} sensors
 * @property {string[]} calls
 * @property {boolean} allow_motion
 * @property {{skill: string, seconds: number, fault: string | null} | null} recording
 * @property {Learning[]} learning
 * @property {Run | null} run The one under way, or else the last.
 * @property {Reading | null} reading The number that the running line waits on.
 * @property {{skill: string, is_open: boolean} | null} correction
 * @property {string} revision Changes whenever something is stored.
 * @property {string[]} warnings
 *
 * @typedef {{skill: string, seconds: number, error: string | null}} Learning
 * @typedef {{role: string, topic: string, was_heard: boolean, fault: string | null}} Sensor
 *
 * @typedef {object} Run
 * @property {string} skill
 * @property {number} version
 * @property {number | null} line
 * @property {"running" | "blocked" | "finished" | "stopped" | "taken_over" | "failed"} state
 * @property {string} [cause] Why it failed.
 * @property {string[]} warnings
 *
 * @typedef {{name: string, number: number, limit: number, unit: string}} Reading
 */

/**
 * @typedef {object} Room The playground's state.
 * @property {string} job
 * @property {{name: string, meaning: string}[]} jobs
 * @property {{x: number, y: number, heading: number}} pose
 * @property {boolean} showing
 * @property {{radius: number, blocks: Point[][], things: Painted[], path: Point[], walkers: Point[]}} plan
 *
 * @typedef {{outline: Point[], fill: string, rim: string}} Painted
 * @typedef {[number, number]} Point
 */

/**
 * @typedef {{name: string, examples: number, latest: number | null, approved: number | null}} Summary
 *
 * @typedef {object} Skill
 * @property {string} name
 * @property {Version[]} versions Oldest first.
 * @property {number | null} shown The version in `view`.
 * @property {View | null} view
 * @property {Entry[]} demonstrations
 *
 * @typedef {{id: number, seconds: number, is_correction: boolean, map: DriveMap | null}} Entry
 *
 * @typedef {object} Version
 * @property {number} number
 * @property {number} time
 * @property {boolean} is_edited
 * @property {boolean} is_approved
 * @property {boolean} is_verified
 * @property {number[]} examples
 * @property {[number, number] | null} held_out
 * @property {string[]} set_aside
 * @property {string[]} warnings
 * @property {string[]} show_next
 */

/**
 * @typedef {{file: string, unverified: boolean, fits: boolean, lines: Line[], conditions: Condition[], things: Thing[], demonstrations: Replay[]}} View
 * @typedef {{depth: number, text: string, sentence: Phrase[], last: number, conditions: number[], things: number[], sectors: Sector[]}} Line
 * @typedef {{name: string, text: string, sentence: Phrase[], sectors: Sector[]}} Condition
 * @typedef {{name: string, seen: Crop[], rivals: Crop[]}} Thing
 * @typedef {{svg: string, demonstration: number, percent: number}} Crop
 * @typedef {{fits: boolean, map: DriveMap, remarks: string[], plots: string[]}} Replay
 * @typedef {{svg: string, track: [number, number, number, number][]}} DriveMap
 * @typedef {{from: number, to: number, reach: number}} Sector
 * @typedef {{text: string, number?: Adjustable}} Phrase
 * @typedef {{quantity: unknown, value: number, unit: string}} Adjustable
 * @typedef {{ids: number[], warnings: string[]}} Kept
 */

export {};
