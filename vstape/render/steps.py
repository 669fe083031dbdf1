"""8-bit steps of luma. `video.levels` has them too, but it loads torch, which a job with no network never needs."""

LUMA_SPAN = 219
STEP = 1 / LUMA_SPAN
