//! Messages as they travel: JSON, ROS 2 CDR and MCAP. Pictures stay opaque bytes.
