#compdef costctl
local -a choices=(${(f)"$(${words[1]} --complete "${(@)words[2,CURRENT]}" 2>/dev/null)"})
compadd -a choices || _files
