commreplay_test(sim commreplay::sim commreplay::report)
