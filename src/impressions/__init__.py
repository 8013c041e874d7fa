"""From talking-head videos to apparent Big Five scores."""
