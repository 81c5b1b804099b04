function __costctl_choices
    set -l words (commandline -opc)
    set -l current (commandline -ct)
    $words[1] --complete $words[2..] "$current" 2>/dev/null
end
complete -c costctl -n '__costctl_choices | count >/dev/null' -f -a '(__costctl_choices)'
