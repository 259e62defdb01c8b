# shellcheck shell=bash
# fig=text: PPO on one task with numeric, trained and frozen-transformer observations.

TEXT_ENCODERS=(numeric nn_embedding bert-embedding)
TEXT_ENVS='CartPole-v1 Acrobot-v1 MountainCar-v0 LunarLander-v2'
TEXT_LABEL="x_field = row['framework_label']"

text_folder() {
    local variant=${KNOB[max_passes]:+.max_passes_${KNOB[max_passes]}}
    if [[ ${KNOB[device]} == cpu ]]; then variant+=.device_cpu; fi
    echo "$OUTPUT/text${KNOB[subdir]:+/${KNOB[subdir]}}/env_${KNOB[env]:-CartPole-v1}$variant"
}

queue_text_cells() {
    local encoder line
    for encoder in "${TEXT_ENCODERS[@]}"; do
        line=(rls-prof)
        if [[ ${KNOB[calibrate]} != no ]]; then line+=(--calibrate --parallel-runs); fi
        add_flags line retry re_calibrate re_plot dry_run
        # shellcheck disable=SC2154  # run_schedule sets for_profiler.
        line+=("${for_profiler[@]}" "$RLSCOPE_CHECKOUT/.venvs/extras/bin/python" -m rlscope.workloads.text)
        line+=(--env_name "${KNOB[env]:-CartPole-v1}" --model_name "$encoder")
        if [[ ${KNOB[device]} == cpu ]]; then line+=(--device cpu); fi
        if [[ -n ${KNOB[max_passes]} ]]; then line+=(--rlscope-max-passes "${KNOB[max_passes]}"); fi
        line+=(--rlscope-repetitions "${KNOB[repetitions]:-5}" --rlscope-directory "$(text_folder)/$encoder")
        queue_command "${line[@]}" "$@"
    done
}

draw_text_study() {
    local encoder found=() flags=()
    for encoder in "${TEXT_ENCODERS[@]}"; do
        if only_echoing || has_results "$(text_folder)/$encoder"; then
            found+=("$(text_folder)/$encoder")
        else
            note "No results yet in $(text_folder)/$encoder; fig=text ./run_bench.sh all_run trains it."
        fi
    done
    if ((${#found[@]} == 0)); then [[ ${KNOB[dry_run]} == yes ]]; return; fi
    add_flags flags plots re_plot
    start_report rls-plot --rlscope-directories "${found[@]}" --output-directory "$(text_folder)/plots" \
        --title "PPO on ${KNOB[env]:-CartPole-v1}, by observation" --xtick-expression "$TEXT_LABEL" "${flags[@]}"
    finish_tools
}

# A failed cell does not keep the others from the figure.
run_text_study() {
    local status=0
    require_choice "fig=text cannot train ${KNOB[env]}" "${KNOB[env]:-CartPole-v1}" "$TEXT_ENVS"
    if [[ ${KNOB[just_plot]} == no && ${KNOB[dry_run]} == no ]]; then require_environments extras; fi
    run_schedule queue_text_cells "$@" || status=$?
    draw_text_study || status=$?
    return "$status"
}
